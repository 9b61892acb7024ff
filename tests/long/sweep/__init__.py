"""The long forms of what the kernel suite samples."""
