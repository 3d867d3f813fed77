package main

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
)

type payment struct {
	Customer string `json:"customer"`
	Order    string `json:"order"`
	Cents    int    `json:"cents"`
}

// payments stands in for a provider that can look a payment up by the caller's reference, but
// that pays again if it is asked again. Each payment is a line in its reference's file.
type payments struct {
	dir   string
	crash bool
}

func (b payments) path(reference string) string {
	return filepath.Join(b.dir, url.PathEscape(reference)+".jsonl")
}

func (b payments) pay(reference string, p payment) error {
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(b.path(reference), os.O_WRONLY|os.O_CREATE|os.O_APPEND|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(file).Encode(p); err != nil {
		_ = file.Close()
		return err
	}
	if b.crash {
		os.Exit(1)
	}
	return file.Close()
}

func (b payments) find(reference string) (p payment, err error) {
	line, err := os.ReadFile(b.path(reference))
	if err == nil {
		err = json.Unmarshal(line, &p)
	}
	return p, err
}
