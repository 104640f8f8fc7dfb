"""`trajskill eval video`: how good the generated videos are."""
