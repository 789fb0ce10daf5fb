"""Evidence gathered across batches, the incidents that it opens, and their delivery."""
