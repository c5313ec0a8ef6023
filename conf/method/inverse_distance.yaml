# A rival: the eight nearest rows, weighted by the inverse of their distance.
_target_: sklearn.neighbors.KNeighborsRegressor
n_neighbors: 8
weights: distance
