import warnings

import pandas as pd

from invsobol.encoding import Encoding
from invsobol.recovery import recoverability
from invsobol.study.jobs.fitted import load_study
from invsobol.study.jobs.job import running
from invsobol.study.storage import write_table

with running(snakemake) as job:
    runs, common = load_study(job)
    encoding = Encoding.of(runs)
    if encoding.can_be_fitted and encoding.numeric(encoding.parameters):
        table = recoverability(runs, **common)
    else:  # This step is on by default, so it must not fail a study to which it doesn't apply.
        warnings.warn("Recoverability needs a parameter that is a number, and a fit, so it is left out.", stacklevel=1)
        table = pd.DataFrame()
    write_table(table, job.out / "recoverability.parquet")
