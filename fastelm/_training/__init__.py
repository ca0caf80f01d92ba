"""What solvers share: the problem, the protocol, reports, units, calibration and growth."""
