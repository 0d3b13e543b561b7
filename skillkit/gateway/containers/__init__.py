"""The gateway's containers: their requests, records, skills and sandboxes."""
