// Package bell wakes the goroutines that wait for news of a topic.
package bell

import (
	"slices"
	"sync"
)

// Bell is ready to use.
type Bell struct {
	mutex     sync.Mutex
	listeners map[string][]*Listener
}

// Listener hears the rings for one topic.
type Listener struct {
	// Rung has a value if there has been a ring since it was last read.
	Rung  chan struct{}
	bell  *Bell
	topic string
}

// Listen returns a listener, which must be closed.
func (b *Bell) Listen(topic string) *Listener {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.listeners == nil {
		b.listeners = map[string][]*Listener{}
	}
	l := &Listener{Rung: make(chan struct{}, 1), bell: b, topic: topic}
	b.listeners[topic] = append(b.listeners[topic], l)
	return l
}

// Ring never blocks.
func (b *Bell) Ring(topic string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, l := range b.listeners[topic] {
		select {
		case l.Rung <- struct{}{}:
		default:
		}
	}
}

// Close stops listening.
func (l *Listener) Close() {
	b := l.bell
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.listeners[l.topic] = slices.DeleteFunc(b.listeners[l.topic], func(other *Listener) bool { return other == l })
	if len(b.listeners[l.topic]) == 0 {
		delete(b.listeners, l.topic)
	}
}
