"""The numbers printed in the paper, which come from its real data. They are quoted, never computed.

Source: Athey, Keleher and Spiess, "Machine Learning Who to Nudge", tables 1 to 6 and sections 4 and 5.
"""

import io

import pandas as pd

YEARS = ("2017", "2018")

# Columns that start with paper_ are the figures. The others say which of our rows each belongs beside.
_TABLES = {
    "calibration": """
        year covariates propensity paper_estimate paper_std_error paper_p_value
        2017 early known     0.76171 0.23041 0.00047
        2017 early estimated 0.74504 0.22908 0.00057
        2017 late  known     0.78549 0.21804 0.00016
        2017 late  estimated 0.62928 0.21639 0.00182
        2018 early known     0.55267 0.29159 0.02902
        2018 early estimated 0.65692 0.28802 0.01128
        2018 late  known     0.75689 0.25451 0.00147
        2018 late  estimated 0.67651 0.25451 0.00393
    """,
    "balance": """
        year batch covariate paper_control paper_treated paper_treated_2
        2017 all   enrolled          0.68771 0.68526 NA
        2017 all   age               23.680 23.556 NA
        2017 all   female            0.57371 0.56955 NA
        2017 all   gpa               2.475  2.472  NA
        2017 all   credits_attempted 18.706 18.785 NA
        2017 all   credits_earned    17.475 17.387 NA
        2018 early age               23.412 23.625 23.425
        2018 early female            0.54619 0.55745 0.55929
        2018 early gpa               2.538  2.508  2.500
        2018 early credits_attempted 21.635 21.285 21.275
        2018 early credits_earned    19.330 19.001 18.968
        2018 late  age               23.742 23.906 24.076
        2018 late  female            0.51942 0.53446 0.52825
        2018 late  gpa               2.408  2.459  2.494
        2018 late  credits_attempted 22.097 22.089 22.415
        2018 late  credits_earned    19.888 19.900 20.184
    """,
    "average_effect": """
        year batch method paper_estimate paper_std_error
        2017 all   mean_difference 0.0641 0.0061
        2017 all   aipw_known      0.0687 0.0053
        2017 all   aipw_estimated  0.0686 0.0053
        2018 all   mean_difference 0.1209 0.0074
        2018 all   aipw_known      0.1182 0.0065
        2018 all   aipw_estimated  0.1182 0.0065
        2018 early mean_difference 0.1213 0.0091
        2018 early aipw_known      0.1198 0.0079
        2018 early aipw_estimated  0.1200 0.0080
        2018 late  mean_difference 0.1201 0.0109
        2018 late  aipw_known      0.1134 0.0099
        2018 late  aipw_estimated  0.1132 0.0100
    """,
    "gates": """
        year covariates group versus paper_estimate paper_std_error
        2017 early 2 1  0.018 0.015
        2017 early 3 1  0.063 0.015
        2017 early 3 2  0.045 0.017
        2017 early 4 1  0.049 0.016
        2017 early 4 2  0.031 0.017
        2017 early 4 3 -0.014 0.017
        2017 late  2 1  0.040 0.014
        2017 late  3 1  0.045 0.015
        2017 late  3 2  0.005 0.017
        2017 late  4 1  0.060 0.015
        2017 late  4 2  0.019 0.017
        2017 late  4 3  0.015 0.018
        2018 early 2 1  0.028 0.018
        2018 early 3 1  0.046 0.019
        2018 early 3 2  0.018 0.020
        2018 early 4 1  0.051 0.019
        2018 early 4 2  0.023 0.020
        2018 early 4 3  0.005 0.020
        2018 late  2 1  0.036 0.018
        2018 late  3 1  0.042 0.018
        2018 late  3 2  0.005 0.020
        2018 late  4 1  0.071 0.018
        2018 late  4 2  0.034 0.020
        2018 late  4 3  0.029 0.020
    """,
    "autoc": """
        year covariates paper_estimate paper_std_error paper_p_value
        2017 early 0.01020 0.00588 0.04143
        2017 late  0.01351 0.00581 0.01001
        2018 early 0.01107 0.00792 0.08103
        2018 late  0.01628 0.00768 0.01706
    """,
    "half_treated": """
        year covariates rule paper_value paper_share_of_gain paper_low paper_high
        2017 early cate           0.412 0.68 0.60 0.77
        2017 early low_baseline   0.385 NA   NA   NA
        2017 early logit_baseline NA    0.75 0.67 0.84
    """,
}


def beside(table: pd.DataFrame, name: str, years: dict[str, str]) -> pd.DataFrame:
    """Our table, with the paper's figures in further columns. `years` pairs our cohorts with the paper's."""
    printed = pd.read_csv(io.StringIO(_TABLES[name].strip()), sep=r"\s+", dtype={"year": str})
    keys = [column for column in printed if not str(column).startswith("paper_")]
    ours = table.assign(year=[years.get(cohort, "") for cohort in table["cohort"]])
    joined = ours.merge(printed, how="left", on=keys, validate="m:1")
    unused = [column for column in printed if column not in keys and joined[column].isna().all()]
    return joined.drop(columns=["year", *unused])
