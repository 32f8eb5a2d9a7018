package corpus

import (
	"encoding/json"
	"fmt"
)

// Shape is a session of which only the times and the sizes, in tokens, were recorded.
type Shape struct {
	ID       string
	Tools    int `json:"tool_tokens"`
	System   int `json:"system_tokens"`
	Requests []ShapedRequest
}

// ShapedRequest is one request of a Shape.
type ShapedRequest struct {
	// T is in seconds from the start of the session.
	T float64
	// In is the whole prompt, and Shared the part at its start that the session had sent before.
	In, Shared int
}

// maxShapedTokens is beyond any model's context.
const maxShapedTokens = 10_000_000

func (data *Data) readShapes(_ string, d *json.Decoder) error {
	return decodeEach(d, "session", func(s Shape) error {
		largest := max(s.Tools, s.System)
		for _, r := range s.Requests {
			largest = max(largest, r.In)
		}
		if len(s.Requests) == 0 || largest > maxShapedTokens {
			return fmt.Errorf(`expected "requests" of at most %d tokens`, maxShapedTokens)
		}
		data.Shapes = append(data.Shapes, s)
		return nil
	})
}
