"""The service: storage, ingest, jobs, API, pages, command line and client."""
