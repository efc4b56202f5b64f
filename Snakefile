from invsobol.study.layout import RULES
from invsobol.study.planning.launch import well_formed

# Snakemake would merge a --configfile into this one, so that its prior would leak into the other study.
if not workflow.overwrite_configfiles:

    configfile: well_formed("config.yaml")


include: RULES


rule all:
    input:
        rules.publish.output,
    default_target: True
