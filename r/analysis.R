# Whom to treat: the protocol of Athey, Keleher and Spiess, "Machine Learning Who to Nudge", in plain R.
# It needs the package grf, and sandwich, which comes with it.
#
#   Rscript analysis.R [--threads=N] [--bootstrap=N]
#
# Each fold is ranked by rules that were learned on the other folds. The rankings are then judged by one
# doubly robust score. The script reads data.rds from its own folder, and writes its tables, with the time
# that each step took, to results/. Where expected/ holds the Python package's tables, it compares the two.
#
# data.rds is a list of:
#   rows        one row a person: outcome, treated, propensity (NA if it is to be estimated), weight, fold,
#               and cluster, the independent unit. Without clusters, that is the person.
#   covariates  the matrix that rules may target on. Categories are indicators, and gaps are NA.
#   controls    the matrix of further columns, which only adjust the scores.
#   seeds       one row a fold, and one column a forest.
#   settings    the rules, the forests' sizes and options, and the constants of the second stages.

# Rscript writes a space in the path as ~+~. In an interactive session, start in the script's folder.
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
if (length(script) == 1) setwd(dirname(gsub("~+~", " ", script, fixed = TRUE)))
for (step in c("forests", "rules", "tables")) source(file.path("analysis", paste0(step, ".R")))

flags <- list(threads = 0, bootstrap = 200) # with 0 threads, grf takes every core
for (flag in commandArgs(trailingOnly = TRUE)) {
  parts <- regmatches(flag, regexec("^--(threads|bootstrap)=([0-9]+)$", flag))[[1]]
  if (length(parts) == 0) stop("Cannot read ", flag, ". Use --threads=N or --bootstrap=N.", call. = FALSE)
  flags[[parts[2]]] <- as.integer(parts[3])
}
# R's own matrix product gives equal rows equal results, so that tied people stay tied.
options(grf.legacy.seed = FALSE, matprod = "internal", width = 110)
set.seed(1) # for the bootstrap; every forest has a seed of its own

input <- readRDS("data.rds")
rows <- input$rows
rows$covariates <- input$covariates
rows$adjusters <- cbind(input$covariates, input$controls)
settings <- c(input$settings, threads = flags$threads)
rules <- settings$rules
direction <- if (settings$higher_is_better) 1 else -1

seconds <- c(forests = 0, rules = 0, tables = 0, rate = 0)
timed <- function(step, expression) {
  seconds[step] <<- seconds[step] + system.time(value <- expression, gcFirst = FALSE)[["elapsed"]]
  value
}

# Cross-fitting ----------------------------------------------------------------------------------------------

if (anyNA(rows$propensity)) rows$propensity <- timed("forests", estimate_propensity(rows, settings))

fit_fold <- function(fold) {
  message("Fold ", fold + 1, " of ", nrow(input$seeds))
  seeds <- input$seeds[fold + 1, ]
  inside <- rows$fold == fold
  first <- timed("forests", first_stage(rows[!inside, ], rows[inside, ], seeds, settings))
  held_out <- first$held_out[c("outcome_mean", "baseline", "effect")]
  for (name in rules) {
    priority <- timed("rules", targeting_rules[[name]](first$training, first$held_out, seeds, settings))
    # The highest priority is treated first. If a lower outcome is better, that is the most negative effect.
    held_out[[name]] <- if (predicts_effects(name)) direction * priority else priority
  }
  held_out
}
fitted <- unsplit(lapply(sort(unique(rows$fold)), fit_fold), rows$fold)
rows <- cbind(rows[c("outcome", "treated", "propensity", "weight", "fold", "cluster")], fitted)

# The augmented inverse-propensity score: its mean in any group estimates that group's average effect.
rows$score <- with(rows, {
  residual <- outcome - outcome_mean - (treated - propensity) * effect
  effect + (treated - propensity) / (propensity * (1 - propensity)) * residual
})

# Tables -----------------------------------------------------------------------------------------------------

for_rules <- function(names, table, ...) {
  do.call(rbind, lapply(names, function(name) cbind(rule = name, table(rows, rows[[name]], ...))))
}
tables <- timed("tables", list(
  predictions = rows[c("fold", "score", "baseline", "effect", "outcome_mean", "propensity", rules)],
  average_effect = average_effect(rows),
  calibration = for_rules(Filter(predicts_effects, rules), calibration, direction),
  gates = for_rules(rules, gates),
  policy_curves = for_rules(rules, policy_curve, direction)
))
areas <- timed("rate", for_rules(rules, rate, direction, flags$bootstrap))
tables$rate <- areas[areas$target != "TOC", names(areas) != "share"]
tables$toc <- areas[areas$target == "TOC", names(areas) != "target"]
tables <- Filter(Negate(is.null), tables) # no calibration, if no rule predicts effects

dir.create("results", showWarnings = FALSE)
for (name in names(tables)) {
  write.csv(tables[[name]], file.path("results", paste0(name, ".csv")), row.names = FALSE)
}
timing <- data.frame(step = c(names(seconds), "total"), seconds = c(seconds, proc.time()[["elapsed"]]))
write.csv(timing, file.path("results", "timing.csv"), row.names = FALSE)

for (name in intersect(c("average_effect", "calibration", "rate"), names(tables))) {
  cat("\n", name, "\n", sep = "")
  print(tables[[name]], digits = 4, row.names = FALSE)
}
cat("\nAll tables are in", normalizePath("results"), "\n")

# Comparison with the Python package -------------------------------------------------------------------------

if (dir.exists("expected")) {
  largest_gaps <- vapply(names(tables), function(name) {
    ours <- tables[[name]]
    expected <- read.csv(file.path("expected", paste0(name, ".csv")))
    numbers <- if (name == "predictions") names(ours) else intersect(c("estimate", "value"), names(ours))
    gaps <- abs(as.matrix(ours[numbers]) - as.matrix(expected[numbers]))
    gaps[is.na(ours[numbers]) & is.na(expected[numbers])] <- 0
    max(gaps)
  }, numeric(1))
  cat("\nThe largest difference from the Python package's estimates, in each table\n")
  print(signif(largest_gaps, 2))

  # A calibration slope has no units; everything else is in those of the outcome.
  tolerance <- 1e-5 * ifelse(names(tables) == "calibration", 1, sd(rows$outcome))
  if (isTRUE(all(largest_gaps < tolerance))) {
    cat("The two agree to rounding.\n")
  } else if (settings$original_scheme == "shared") {
    cat("The study shared trees between folds, whereas this script refits every forest for each fold.\n")
    cat("The two therefore agree only within the randomness of the forests.\n")
  } else {
    cat("The two differ by more than rounding. Unless the data or the script were changed, compare builds:\n")
    cat("grf grows the same trees only with the same version, compiler and kind of processor.\n")
  }
}
