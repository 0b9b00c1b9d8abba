# What the parity scripts share: the tests' data, read as the same binary doubles that Python holds,
# and a way to hand results back.
# Usage of each script: Rscript --vanilla SCRIPT FOLDER
library(grf)

folder <- commandArgs(trailingOnly = TRUE)[1]

read_doubles <- function(name) {
  path <- file.path(folder, paste0(name, ".bin"))
  readBin(path, "double", n = file.size(path) / 8)
}

column_names <- readLines(file.path(folder, "columns.txt"))
table_of_data <- matrix(read_doubles("data"), ncol = length(column_names))
data <- setNames(as.data.frame(table_of_data), column_names)

# A list is written part by part, as NAME.PART.bin.
write_doubles <- function(name, value) {
  if (is.list(value)) {
    for (part in names(Filter(Negate(is.null), value))) write_doubles(paste0(name, ".", part), value[[part]])
  } else {
    writeBin(as.double(as.matrix(value)), file.path(folder, paste0(name, ".bin")))
  }
}
