rule estimate_first_order:
    """Estimate first-order indices from the runs alone, at each N of the sweep and from all of them."""
    input:
        study.inputs,
    output:
        directory("results/cache/estimate_first_order/{key}"),
    log:
        "results/logs/estimate_first_order/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=study.mem_mb,
        runtime=study.runtime,
    params:
        step=study.step,
    script:
        "../scripts/estimate_first_order.py"


rule estimate_indices:
    """Estimate the indices that the config asks for."""
    input:
        study.inputs,
    output:
        directory("results/cache/estimate_indices/{key}"),
    log:
        "results/logs/estimate_indices/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=study.mem_mb,
        runtime=study.runtime,
    params:
        step=study.step,
    script:
        "../scripts/estimate_indices.py"


rule select_measurements:
    """Choose the measurements to make."""
    input:
        study.inputs,
    output:
        directory("results/cache/select_measurements/{key}"),
    log:
        "results/logs/select_measurements/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=study.mem_mb,
        runtime=study.runtime,
    params:
        step=study.step,
    script:
        "../scripts/select_measurements.py"


rule assess_recovery:
    """Work out how well each parameter can be recovered."""
    input:
        study.inputs,
    output:
        directory("results/cache/assess_recovery/{key}"),
    log:
        "results/logs/assess_recovery/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=study.mem_mb,
        runtime=study.runtime,
    params:
        step=study.step,
    script:
        "../scripts/assess_recovery.py"


rule invert:
    """Invert the observations."""
    input:
        study.inputs,
    output:
        directory("results/cache/invert/{key}"),
    log:
        "results/logs/invert/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=study.mem_mb,
        runtime=study.runtime,
    params:
        step=study.step,
    script:
        "../scripts/invert.py"
