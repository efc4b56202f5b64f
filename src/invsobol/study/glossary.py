"""What each kind of index means, in the words that figures and the report share."""

KINDS = {
    "first_order": ("First-order indices", "The share of the target's variance that one column explains on its own."),
    "group": (
        "Indices of groups",
        "The share of the target's variance that a group of columns explains together; “all” is every column.",
    ),
    "shapley": (
        "Shapley shares",
        "What all columns explain together, split fairly among them: columns that say the same thing share the credit.",
    ),
    "total": (
        "Total indices",
        "The share of the target's variance that is lost by leaving one column out and keeping all the others.",
    ),
    "second_order": (
        "Second-order indices",
        "What a pair explains beyond the sum of its members: positive if they complement each other, negative if "
        "they overlap.",
    ),
    "structural": ("Structural parts", "The share of the target's variance that a column's own term carries."),
    "correlated": (
        "Correlated parts",
        "What a column's term adds, or takes away, by varying together with the terms of other columns.",
    ),
}
