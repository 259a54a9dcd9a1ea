"""Builds, trains, resumes and reuses a single run, and shows it in W&B."""
