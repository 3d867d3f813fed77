// Package policy holds reckon's decisions as pure functions: what may be retried, who may do
// what, and what a budget allows. It does no I/O.
package policy
