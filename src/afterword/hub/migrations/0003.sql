CREATE INDEX signs_nearest ON signs USING hnsw (bits bit_hamming_ops);
