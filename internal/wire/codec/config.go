package codec

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
)

const keyBytes = 32

// Config names the keys that encrypt Temporal payloads. The zero value means no encryption.
type Config struct {
	// Keys lists every key that a retained history may need. The first one encrypts.
	Keys []Key `json:"keys,omitempty"`
	// Origins lists the Web UIs, such as "https://temporal.example.com", whose pages may call
	// the codec endpoint. Empty means that no browser may.
	Origins []string `json:"origins,omitempty"`
	// TokenEnv names the variable that holds the bearer token which the codec endpoint demands.
	// Empty means that it demands none.
	TokenEnv string `json:"token_env,omitempty"`
}

// Key says where to find one key.
type Key struct {
	// ID is stored in the clear beside each payload. It must always mean the same key.
	ID string `json:"id"`
	// Env names the variable that holds the key: 32 random bytes in base64.
	Env string `json:"env"`
}

func (k Key) load() (cipher.AEAD, error) {
	if k.ID == "" || k.Env == "" {
		return nil, errors.New("a key needs both id and env")
	}
	encoded, err := secret(k.Env)
	if err != nil {
		return nil, err
	}
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(key) != keyBytes {
		return nil, fmt.Errorf("%s does not hold %d bytes in base64; make a key with: openssl rand -base64 %[2]d", k.Env, keyBytes)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// secret reads a variable, without the line end or BOM of a file that it was copied from.
func secret(env string) (string, error) {
	value := strings.Trim(os.Getenv(env), "\uFEFF \t\r\n")
	if value == "" {
		return "", fmt.Errorf("the environment variable %s is not set", env)
	}
	return value, nil
}
