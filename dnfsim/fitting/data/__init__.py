"""What is fitted: tables of trials and arrays of observations, and the runs that they call for."""
