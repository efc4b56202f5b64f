"""The rules of a study. The plan (invsobol.study.planning.plan) gives each job its key, inputs and settings."""

from invsobol.study.planning.launch import Study

study = Study(config, workflow.configfiles, is_main=workflow.is_main_process)

# Keys hold the library versions of the environment that Snakemake runs in, so jobs run there too. The file
# documents that environment, and Snakemake is never asked to deploy another.
ENVIRONMENT = None if workflow.deployment_settings.deployment_method else "../../environment.yml"


wildcard_constraints:
    key="[^/]+",


include: "runs.smk"
include: "fits.smk"
include: "answers.smk"
include: "results.smk"


onstart:
    study.start()


onsuccess:
    study.tell_notes()


onerror:
    study.tell_failures()
