"""Inside a job: what the scripts under workflow/ share."""
