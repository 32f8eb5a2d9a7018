// Package reply observes a provider's reply, streamed or whole, in any of the
// three dialects, and splices hidden rounds into one reply for the client.
package reply

import (
	"errors"

	"github.com/thermos-proxy/thermos/internal/conv"
)

// Errors.
var (
	ErrTruncated = errors.New("the provider's reply ended before it was complete")
	ErrTooLarge  = errors.New("the provider's reply is too large")
)

// Options say how to treat one reply.
type Options struct {
	Dialect   conv.Dialect
	Stream    bool
	HideUsage bool
	Holds     func(name string) bool
	Judge     func(conv.ToolCall) Verdict
}

// Verdict is what becomes of a held call.
type Verdict struct {
	Hide bool
	Call conv.ToolCall
}

// Round is the outcome of one upstream reply.
type Round struct {
	Hidden, Rewritten []conv.ToolCall
	Again             bool
}

// Summary describes the reply.
type Summary struct {
	ID, Model          string
	DroppedReasoning   int
	Failed, EndsInCall bool
}

// Splicer makes one client reply.
type Splicer struct{}

func New(Options) *Splicer                                    { return &Splicer{} }
func (s *Splicer) Feed(dst, chunk []byte) ([]byte, error)     { return append(dst, chunk...), nil }
func (s *Splicer) End(dst []byte) ([]byte, error)             { return dst, nil }
func (s *Splicer) TakeIDs() []string                          { return nil }
func (s *Splicer) Round() *Round                              { return nil }
func (s *Splicer) Items() [][]byte                            { return nil }
func (s *Splicer) Said() (text []byte, calls []conv.ToolCall) { return nil, nil }
func (s *Splicer) Next()                                      {}
func (s *Splicer) Usage() conv.Usage                          { return conv.Usage{} }
func (s *Splicer) Summary() Summary                           { return Summary{} }
func (s *Splicer) Ping(dst []byte) []byte                     { return dst }
func (s *Splicer) Fail(dst []byte, status int, upstreamBody []byte, message string) []byte {
	return dst
}
func ErrorBody(d conv.Dialect, status int, message string) []byte { return nil }
func BindingRefused(status int, body []byte) bool                 { return false }
