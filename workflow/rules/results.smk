rule aggregate:
    """Collect the tables, and give them their provenance."""
    input:
        study.inputs,
    output:
        directory("results/cache/aggregate/{key}"),
    log:
        "results/logs/aggregate/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=study.mem_mb,
        runtime=study.runtime,
    params:
        step=study.step,
    script:
        "../scripts/aggregate.py"


rule plot:
    """Draw every figure that the tables allow."""
    input:
        study.inputs,
    output:
        report(
            directory("results/cache/plot/{key}"),
            patterns=["{name}.png"],
            category="Figures",
            labels={"figure": "{name}"},
        ),
    log:
        "results/logs/plot/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=study.mem_mb,
        runtime=study.runtime,
    params:
        step=study.step,
    script:
        "../scripts/plot.py"


rule write_report:
    """Write the page of findings."""
    input:
        study.inputs,
    output:
        directory("results/cache/write_report/{key}"),
    log:
        "results/logs/write_report/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=study.mem_mb,
        runtime=study.runtime,
    params:
        step=study.step,
    script:
        "../scripts/write_report.py"


rule publish:
    """Copy tables, figures and report from the cache to their fixed names."""
    input:
        study.out_of_date,
        tables=study.plan.step_of("aggregate").path,
        figures=study.plan.step_of("plot").path,
        page=study.plan.step_of("write_report").path,
    output:
        [report(f"results/tables/{name}.parquet", category="Tables") for name in study.plan.tables],
        report("results/report.html", category="Findings"),
        stamp=study.plan.stamp,
    log:
        "results/logs/publish/publish.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=200,
        runtime=10,
    script:
        "../scripts/publish.py"


rule prune:
    """Remove the cache entries and logs that the current config doesn't use."""
    log:
        "results/logs/prune/prune.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=200,
        runtime=10,
    params:
        entries=lambda _: [step.path for step in study.plan.steps.values()] + study.plan.side_entries,
    script:
        "../scripts/prune.py"
