package confine

// These are empty, since arm64 has only the calls that take a descriptor.
var oldMetadataCalls, oldOpenCalls []uint32
