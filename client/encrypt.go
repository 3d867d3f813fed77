package client

import (
	temporalclient "go.temporal.io/sdk/client"

	"github.com/reckon/reckon/internal/wire/codec"
)

// EncryptionKey says where to find a key. It is an entry of encryption.keys in a worker's
// configuration.
type EncryptionKey = codec.Key

// Encrypt makes a connection that is dialed with options encrypt its payloads, and the messages
// and stack traces of its failures, as the reckon command does. The first key encrypts, and all
// decrypt. With no keys it does nothing.
//
// It wraps options.DataConverter and replaces options.FailureConverter. Pass the new
// options.DataConverter to [WithDataConverter].
func Encrypt(options *temporalclient.Options, keys ...EncryptionKey) error {
	return codec.Apply(codec.Config{Keys: keys}, options)
}
