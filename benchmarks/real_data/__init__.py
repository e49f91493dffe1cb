"""The service against public data sets. Each script takes the path of its file."""
