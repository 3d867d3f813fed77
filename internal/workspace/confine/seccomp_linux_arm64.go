package confine

// oldMetadataCalls is empty, since arm64 has only the calls that take a descriptor.
var oldMetadataCalls []uint32
