"""The fused back end: a traced JAX program, loops and all, as native vector code. It knows primitives, never models.

translate   The jaxpr becomes a `graph`, by the rules in `elementwise`, `primitives`, `windows` and `keys`. Those are
            written with `arrays`, `control` and `functions`.
rewrite     `independence` finds a loop's runs, and `tiling` puts one in each lane, for `cpu_tiles` and `gpu_tiles`.
            `sparsity` makes products pass over the zeros of fixed matrices, and `stages` shares out long sums.
schedule    `storing` chooses what goes to memory, `ordering` what is overwritten and when, and `merging` what shares
            its loops. `nests` spells those loops out, `plan` lists them, and `placing` gives every array its place.
            For a GPU, `gpu_launches` and `gpu_barriers` follow.
emit        `cpu` and `gpu` write LLVM's text, each with its own kind of `walk`. They share `loops`, `block`, `sums`
            and `code`.
call        On a CPU, `native` compiles and loads that text, and `program` calls it. For a GPU, `ptx` compiles it,
            `cuda` loads it, and `gpu_program` has XLA start it through `ffi`.
"""
