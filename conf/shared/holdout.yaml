# The keys of every dataset that is cut from a table.
holdout: gap # gap (in the middle), end (the future), blocks (a region), groups, random, thirds, none, or gaps (many gaps like the record's own)
holdout_size: null # a share of the distinct inputs, or from 1 up their number; null is 0.2
holdout_from: null # explicit bounds in place of a size, both included: numbers or dates
holdout_to: null
holdout_by: null # the input to cut along; null is the first. For groups, any column
fold: null # one of `folds` disjoint gaps, or of `folds` rolling origins, counted from 0
folds: 8
adjacent: false # true packs folds of a given size side by side, in place of spreading them
id_size: 0.0 # the share of the other rows to hold out at random, for the *_id metrics
