"""A mixture's regression on one set of columns after another, at the same runs (Kugler et al. 2020, eq. 5 to 8).

Games and searches go through thousands of sets that are much alike, so each set starts from the work of another.
"""
