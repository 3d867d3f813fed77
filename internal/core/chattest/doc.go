// Package chattest tests what chat asks of several packages at once: keys, imported histories,
// messages during a wait, and handoffs.
package chattest
