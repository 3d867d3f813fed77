package schema

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"
)

// maxIDBytes keeps ids that are relative to one another from growing with each level.
const maxIDBytes = 1 << 10

// document is a schema whose references to its own parts can be followed.
type document struct {
	root *value
	// named holds the root and the parts that have an id or an anchor, by their full address.
	named map[string]*value
	// bases holds the address that each object's references are relative to.
	bases map[*value]*url.URL
	// children spares a search through "$defs" for each reference.
	children map[child]*value
}

type child struct {
	parent *value
	name   string
}

func newDocument(root *value) document {
	base := &url.URL{Scheme: "schema", Path: "/"}
	d := document{
		root:     root,
		named:    map[string]*value{base.String(): root},
		bases:    map[*value]*url.URL{},
		children: map[child]*value{},
	}
	d.index(root, base)
	return d
}

func (d document) index(node *value, base *url.URL) {
	if node.is(kindObject) {
		base = d.register(node, base)
	}
	for i, item := range node.items {
		d.children[child{node, strconv.Itoa(i)}] = item
		d.index(item, base)
	}
	for _, m := range node.members {
		d.children[child{node, m.name}] = m.value
		d.index(m.value, base)
	}
}

// register notes an object's id and anchors, and returns the base address inside it.
func (d document) register(node *value, base *url.URL) *url.URL {
	id := cmp.Or(node.get("$id").asString(), node.get("id").asString())
	anchors := []string{node.get("$anchor").asString(), node.get("$dynamicAnchor").asString()}
	if id != "" {
		address, anchor := locate(base, id)
		anchors = append(anchors, anchor)
		if address != nil && len(address.String()) <= maxIDBytes {
			base = address
			d.name(base.String(), node)
		}
	}
	for _, anchor := range anchors {
		if anchor != "" {
			d.name(base.String()+"#"+anchor, node)
		}
	}
	d.bases[node] = base
	return base
}

func (d document) name(address string, node *value) {
	if d.named[address] == nil {
		d.named[address] = node
	}
}

// locate splits a reference. The address is nil if it cannot be read.
func locate(base *url.URL, ref string) (address *url.URL, fragment string) {
	relative, fragment, _ := strings.Cut(ref, "#")
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}
	if relative == "" {
		return base, fragment
	}
	address, _ = base.Parse(relative)
	return address, fragment
}

// reference returns where a schema refers to, or "". A dynamic reference is read as a plain
// one, which is the same unless one schema extends another.
func reference(node *value) string {
	return cmp.Or(node.get("$ref").asString(), node.get("$dynamicRef").asString(), node.get("$recursiveRef").asString())
}

// resolve follows a reference that stands in the object from. It returns nil for one that leads
// nowhere, or out of the document.
func (d document) resolve(from *value, ref string) *value {
	address, fragment := locate(d.bases[from], ref)
	if address == nil {
		return nil
	}
	if fragment != "" && !strings.HasPrefix(fragment, "/") {
		return d.named[address.String()+"#"+fragment]
	}
	found := d.follow(d.named[address.String()], fragment)
	if found == nil && strings.HasPrefix(ref, "#") {
		// Generators write pointers from the root, even below an id.
		return d.follow(d.root, fragment)
	}
	return found
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// follow returns what a JSON pointer leads to from node.
func (d document) follow(node *value, pointer string) *value {
	for _, name := range strings.Split(pointer, "/")[1:] {
		node = d.children[child{node, pointerEscapes.Replace(name)}]
	}
	return node
}
