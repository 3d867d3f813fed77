// Package codec encrypts Temporal payloads with AES-256-GCM, so that the server stores only
// ciphertext. Workflow ids, search attributes and failure types stay readable.
package codec

import (
	"cmp"
	"crypto/cipher"
	"errors"
	"fmt"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/protobuf/proto"
)

// An encrypted payload's data is a nonce, the sealed original payload and a tag. These are
// the metadata names that Temporal's encryption samples use in every language.
const (
	encoding    = "binary/encrypted"
	metadataKey = "encryption-key-id"
)

// Apply makes a client with these options, and any worker on it, encrypt its payloads and its
// failures' messages and stack traces. It does nothing if config has no keys.
func Apply(config Config, options *client.Options) error {
	if len(config.Keys) == 0 {
		return nil
	}
	keys, err := newKeyring(config.Keys)
	if err != nil {
		return err
	}
	options.DataConverter = converter.NewCodecDataConverter(cmp.Or(options.DataConverter, converter.GetDefaultDataConverter()), keys)
	options.FailureConverter = temporal.NewDefaultFailureConverter(temporal.DefaultFailureConverterOptions{
		DataConverter:          options.DataConverter,
		EncodeCommonAttributes: true,
	})
	return nil
}

// CheckSealed returns an error unless payload was encrypted as [Apply] would have done it, with
// the first of the keys.
func CheckSealed(config Config, payload *commonpb.Payload) error {
	keys, err := newKeyring(config.Keys)
	if err != nil {
		return err
	}
	metadata := payload.GetMetadata()
	if string(metadata[converter.MetadataEncoding]) != encoding {
		return errors.New("they are sent in the clear")
	}
	if id := string(metadata[metadataKey]); id != keys.current {
		return fmt.Errorf("they are encrypted with key %.64q, and not with %q", id, keys.current)
	}
	_, err = keys.Decode([]*commonpb.Payload{payload})
	return err
}

// keyring is a [converter.PayloadCodec] that encrypts with one key and decrypts with any.
type keyring struct {
	current string
	byID    map[string]cipher.AEAD
}

func newKeyring(keys []Key) (*keyring, error) {
	if len(keys) == 0 {
		return nil, errors.New("no encryption keys are configured")
	}
	ring := &keyring{current: keys[0].ID, byID: map[string]cipher.AEAD{}}
	for _, key := range keys {
		if ring.byID[key.ID] != nil {
			return nil, fmt.Errorf("encryption key %q is listed twice", key.ID)
		}
		aead, err := key.load()
		if err != nil {
			return nil, fmt.Errorf("encryption key %q: %w", key.ID, err)
		}
		ring.byID[key.ID] = aead
	}
	return ring, nil
}

func (k *keyring) Encode(payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
	encoded := make([]*commonpb.Payload, len(payloads))
	for i, payload := range payloads {
		plain, err := proto.Marshal(payload)
		if err != nil {
			return nil, fmt.Errorf("encrypt payload: %w", err)
		}
		encoded[i] = &commonpb.Payload{
			Metadata: map[string][]byte{converter.MetadataEncoding: []byte(encoding), metadataKey: []byte(k.current)},
			Data:     k.byID[k.current].Seal(nil, nil, plain, nil),
		}
	}
	return encoded, nil
}

// Decode passes plain payloads through, so that runs from before encryption still replay.
func (k *keyring) Decode(payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
	decoded := make([]*commonpb.Payload, len(payloads))
	for i, payload := range payloads {
		if string(payload.GetMetadata()[converter.MetadataEncoding]) != encoding {
			decoded[i] = payload
			continue
		}
		id := string(payload.GetMetadata()[metadataKey])
		aead := k.byID[id]
		if aead == nil {
			return nil, fmt.Errorf("payload is encrypted with key %.64q, which is not configured", id)
		}
		plain, err := aead.Open(nil, nil, payload.GetData(), nil)
		if err != nil {
			return nil, fmt.Errorf("payload is damaged, or key %q is not the one that encrypted it: %w", id, err)
		}
		decoded[i] = &commonpb.Payload{}
		if err := proto.Unmarshal(plain, decoded[i]); err != nil {
			return nil, fmt.Errorf("read decrypted payload: %w", err)
		}
	}
	return decoded, nil
}
