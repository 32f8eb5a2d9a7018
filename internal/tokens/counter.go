package tokens

import (
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/pkoukk/tiktoken-go"
	loader "github.com/pkoukk/tiktoken-go-loader"
)

// longestPiece bounds what is encoded at once: the tokenizer's time grows with
// the square of an unbroken run.
const longestPiece = 512

// vocabulary is loaded once a process, because the library keeps it, and the
// choice of loader, in globals of its own. Its default loader would download it.
var vocabulary = sync.OnceValues(func() (*tiktoken.Tiktoken, error) {
	tiktoken.SetBpeLoader(loader.NewOfflineLoader())
	return tiktoken.GetEncoding(tiktoken.MODEL_O200K_BASE)
})

// Counter counts tokens in OpenAI's o200k_base vocabulary, which only
// approximates other makers'. It reads a few megabytes a second, and its first
// use takes about 300 ms and 45 MB for good, so keep it off the request path.
// The zero value is ready, and safe for concurrent use.
type Counter struct{}

// Count returns the number of tokens in text. Special tokens count as ordinary text.
func (Counter) Count(text string) (int, error) {
	encoding, err := vocabulary()
	if err != nil {
		return 0, fmt.Errorf("load the token vocabulary: %w", err)
	}
	count := 0
	for text != "" {
		end := pieceEnd(text)
		count += len(encoding.EncodeOrdinary(text[:end]))
		text = text[end:]
	}
	return count, nil
}

// pieceEnd prefers to cut before a space that follows a word, where a token ends anyway.
func pieceEnd(text string) int {
	if len(text) <= longestPiece {
		return len(text)
	}
	for i := longestPiece; i > 0; i-- {
		if text[i] == ' ' && text[i-1] > ' ' {
			return i
		}
	}
	end := longestPiece
	for end > longestPiece-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return end
}
