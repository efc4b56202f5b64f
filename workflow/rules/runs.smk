rule sample_prior:
    """Draw the parameters of every run."""
    input:
        study.inputs,
    output:
        directory("results/cache/sample_prior/{key}"),
    log:
        "results/logs/sample_prior/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=study.mem_mb,
        runtime=study.runtime,
    params:
        step=study.step,
    script:
        "../scripts/sample_prior.py"


rule simulate:
    """Run the simulator on one chunk of them."""
    input:
        study.inputs,
    output:
        directory("results/cache/simulate/{key}"),
    log:
        "results/logs/simulate/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=study.mem_mb,
        runtime=study.runtime,
    params:
        step=study.step,
    script:
        "../scripts/simulate.py"


rule gather_runs:
    """Join the chunks into the study's runs."""
    input:
        study.inputs,
    output:
        directory("results/cache/gather_runs/{key}"),
    log:
        "results/logs/gather_runs/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=study.mem_mb,
        runtime=study.runtime,
    params:
        step=study.step,
    script:
        "../scripts/gather_runs.py"


rule read_table:
    """Read the study's runs from the user's table instead."""
    input:
        study.inputs,
    output:
        directory("results/cache/read_table/{key}"),
    log:
        "results/logs/read_table/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=study.mem_mb,
        runtime=study.runtime,
    params:
        step=study.step,
    script:
        "../scripts/read_table.py"
