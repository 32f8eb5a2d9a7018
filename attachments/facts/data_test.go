package facts_test

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/thermos-proxy/thermos/attachments/facts"
)

// The recorded prompts and descriptions hold one fact between them, an airline agent's clock.
func TestRecordedPromptsHaveNoFalseFacts(t *testing.T) {
	folder := os.Getenv("THERMOS_TEST_DATA")
	if folder == "" {
		t.Skip("THERMOS_TEST_DATA is not set")
	}
	systems, descriptions := map[string]bool{}, map[string]bool{}
	for _, pattern := range []string{"trajectories/*.gz", "exchanges/*.gz", "toolsearch/tools*.gz", "mcp/*.json"} {
		paths, _ := filepath.Glob(filepath.Join(folder, pattern))
		for _, path := range paths {
			eachRecord(t, path, func(record any) { collect(record, systems, descriptions) })
		}
	}
	var all []facts.Found
	for text := range systems {
		all = append(all, inSystem(text))
	}
	for text := range descriptions {
		all = append(all, inTool(text))
	}
	clocks := 0
	for _, found := range all {
		for _, fact := range found.Facts {
			if clocks++; !strings.HasPrefix(fact.Text, "The current time is ") {
				t.Errorf("took %q for %s", fact.Text, fact.Label)
			}
		}
	}
	if clocks == 0 {
		t.Error("missed the clock")
	}
	t.Logf("%d system prompts, %d descriptions, %d facts", len(systems), len(descriptions), clocks)
}

func eachRecord(t *testing.T, path string, visit func(any)) {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var reader io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if reader, err = gzip.NewReader(file); err != nil {
			t.Fatal(err)
		}
	}
	for decoder := json.NewDecoder(reader); decoder.More(); {
		var record any
		if err := decoder.Decode(&record); err != nil {
			t.Fatal(err)
		}
		visit(record)
	}
}

func collect(value any, systems, descriptions map[string]bool) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			collect(element, systems, descriptions)
		}
	case map[string]any:
		for key, member := range value {
			switch text, isText := member.(string); {
			case !isText:
				collect(member, systems, descriptions)
			case key == "description":
				descriptions[text] = true
			case key == "system", key == "instructions", key == "content" && (value["role"] == "system" || value["role"] == "developer"):
				systems[text] = true
			}
		}
	}
}
