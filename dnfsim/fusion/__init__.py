"""The fused back end: a traced JAX program, loops and all, as native vector code. It knows primitives, never models.

translate   the jaxpr becomes a `graph`, by the rules in `primitives`, `elementwise` and `keys`, which are
            written with `arrays`, `control` and `functions`
rewrite     `independence` finds a loop's runs, `tiling` puts one in each vector lane, and `sparsity` makes
            products pass over the zeros of fixed matrices
schedule    `storing` chooses what goes to memory, `ordering` what is overwritten and when, `merging` what shares
            its loops, and `nests` spells those loops out. `plan` gives every array its place
emit        `cpu`, `cpu_nests`, `cpu_blocks` and `cpu_code` write the plan as LLVM IR
call        `native` compiles and loads that, and `program` calls it
"""
