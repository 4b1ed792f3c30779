"""Many fits at once: batches of responses, groups of rows, and studies of bias."""
