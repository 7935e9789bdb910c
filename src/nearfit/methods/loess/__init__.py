"""LOESS (Cleveland and Grosse 1991; Cleveland, Grosse and Shyu 1992), with R's numbers."""
