package tokens

import (
	"strings"
	"testing"
)

func count(t testing.TB, text string) int {
	t.Helper()
	n, err := Counter{}.Count(text)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestCountingInPiecesAgreesWithTheTokenizer(t *testing.T) {
	encoding, err := vocabulary()
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{
		"The kettle isn't on, so the tea will be late.  ",
		"func add(a, b int) int {\n\t\treturn a + b // sum\n}\n\n    x := 1\n",
		"当前时间 是 上午十点。 <|endoftext|> ",
	} {
		text := strings.Repeat(line, 100)
		if got, want := count(t, text), len(encoding.EncodeOrdinary(text)); got != want {
			t.Errorf("%q: %d tokens, want %d", line, got, want)
		}
	}
	if got := count(t, "hello world"); got != 2 {
		t.Errorf("two common words are %d tokens", got)
	}
}

func TestUnbrokenRunsAreCutBetweenRunes(t *testing.T) {
	for run, want := range map[string]int{"A": longestPiece, " ": longestPiece, "语": longestPiece / 3 * 3, "\x80": longestPiece - 4} {
		if got := pieceEnd(strings.Repeat(run, 2000)); got != want {
			t.Errorf("a run of %q is cut at %d, want %d", run, got, want)
		}
	}
}

func TestEstimateIsNearTheCountForProse(t *testing.T) {
	text := strings.Repeat("Read the file before you edit it, and run the tests afterwards.\n", 50)
	if ratio := float64(Estimate(len(text))) / float64(count(t, text)); ratio < 0.8 || ratio > 1.25 {
		t.Errorf("the estimate is %.2f times the count", ratio)
	}
	if Estimate(0) != 0 || Estimate(1) != 1 {
		t.Error("only an empty text has no tokens")
	}
}

func BenchmarkCountUnbrokenRun(b *testing.B) {
	text := strings.Repeat("A", 64<<10)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		count(b, text)
	}
}
