# Your own table: text, Excel or Parquet, compressed or not. docs/your-data.md has the rules.
defaults:
  - /shared/holdout@_here_
  - _self_

_target_: kernelgap.data.csv
path: ???
x: null # the input column, or a list of them; by name, by number from 0, or as x* for all that start so
y: null # the target column; a two-column file needs neither
time: null # columns to join, with spaces, into one input named time: [Date,Time] or [year,month]
covariates: null # columns that are also known where y is not; they may have missing values
categories: null # inputs or covariates whose numbers are labels; one that is all text is one already
geographic: false # true: two inputs are the longitude and the latitude, in degrees, and distances are in km
y_err: null # a column of known standard deviations
task: null # a column naming each row's series
split: null # a column holding train, id or ood; with it, nothing else is held out
copies: drop # rows that repeat another in every column count once, unless there are true replicates; or keep
encoding: utf-8-sig # of a text file
sheet: 0 # of an Excel file, by name or number
skip_rows: 0 # rows to ignore at the top, where a preamble looks like a table itself
skip_footer: 0 # rows to ignore at the end
decimal: null # point or comma, where numbers such as 1,234 could have either
date_format: null # such as %d/%m/%Y, where dates are ambiguous; none reads them as numbers
missing: null # a code or list of codes for no value, such as -99.99
not_missing: null # numbers such as 9999 that look like such a code, and are data
