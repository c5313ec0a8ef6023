# @package _global_
# A trivial rival: the value one cycle earlier.
method:
  _target_: kernelgap.methods.SeasonalNaive
  period: null # a cycle, or a list of them, in units of x; null takes those of the calendar and the data
tracking:
  tags:
    role: rival
