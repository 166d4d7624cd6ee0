"""The fused back end: a traced JAX program, loops and all, as native vector code. It knows primitives, never models.

translate   The jaxpr becomes a `graph`, by the rules in `elementwise`, `primitives`, `windows` and `keys`. Those are
            written with `arrays`, `control` and `functions`.
rewrite     `independence` finds a loop's runs, and `tiling` puts one in each vector lane. `sparsity` makes products
            pass over the zeros of fixed matrices.
schedule    `storing` chooses what goes to memory, `ordering` what is overwritten and when, and `merging` what shares
            its loops. `nests` spells those loops out, and `plan` gives every array its place.
emit        `cpu` writes the plan as LLVM's text, with the other files named for it.
call        `native` compiles and loads that text, and `program` calls it.
"""
