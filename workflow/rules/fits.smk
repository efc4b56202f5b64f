rule fit:
    """Fit and score a batch of surrogates, one per (N, K, seed). Each is cached on its own."""
    input:
        study.inputs,
    output:
        directory("results/cache/fit/{key}"),
    log:
        "results/logs/fit/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=study.mem_mb,
        runtime=study.runtime,
    params:
        step=study.step,
    script:
        "../scripts/fit.py"


rule choose:
    """Take the surrogate with the best held-out score, and refit it on the other folds."""
    input:
        study.inputs,
    output:
        directory("results/cache/choose/{key}"),
    log:
        "results/logs/choose/{key}.log",
    threads: 2  # Nothing else is ready to run, and a fit is the same on any number of threads.
    conda:
        ENVIRONMENT
    resources:
        mem_mb=study.mem_mb,
        runtime=study.runtime,
    params:
        step=study.step,
    script:
        "../scripts/choose.py"
