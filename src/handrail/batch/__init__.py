"""Many conversations, each in a fresh clone, on one machine or on a Dask cluster."""
