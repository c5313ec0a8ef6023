"""Methods that are not GPs, to set the kernels against."""
