"""What a study writes for others: the report, the output folder and the export to R."""
