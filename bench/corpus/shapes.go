package corpus

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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

// loadShapes reads the shapes beside the sessions' folder, if there are any.
func (data *Data) loadShapes(sessions string) error {
	err := readAll(filepath.Join(sessions, "..", "shapes"), []string{".jsonl", ".jsonl.gz"}, data.readShapes)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

func (data *Data) readShapes(_ string, d *json.Decoder) error {
	for n := 1; ; n++ {
		var s Shape
		err := d.Decode(&s)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("session %d: %w", n, err)
		}
		largest := max(s.Tools, s.System)
		for _, r := range s.Requests {
			largest = max(largest, r.In)
		}
		if len(s.Requests) == 0 || largest > maxShapedTokens {
			return fmt.Errorf(`session %d: expected "requests" of at most %d tokens`, n, maxShapedTokens)
		}
		data.Shapes = append(data.Shapes, s)
	}
}
