"""What mini changes in a project: change sets, the journal, snapshots, the review and revert."""
