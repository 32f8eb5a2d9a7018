package launch

import (
	"path/filepath"
	"slices"
)

// claude plans for Claude Code, whose settings files outrank the environment.
func (p *Plan) claude() error {
	for _, cloud := range []string{"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"} {
		if value := p.get(cloud); value != "" && value != "0" {
			p.note("%s is set, so Claude Code will bypass thermos", cloud)
			return nil
		}
	}
	userFile := filepath.Join(p.folder("CLAUDE_CONFIG_DIR", ".claude"), "settings.json")
	for _, name := range []string{"settings.local.json", "settings.json"} {
		file := filepath.Join(p.Dir, ".claude", name)
		base, err := claudeBase(file)
		if err != nil {
			return err
		}
		// Whether to trust a project's choice of server is for Claude Code to ask.
		if base != "" && file != userFile {
			p.note("%s sets %s, so Claude Code will bypass thermos; move it to your shell or to %s", file, anthropicVariable, userFile)
			return nil
		}
	}
	base, err := claudeBase(userFile)
	switch {
	case err != nil:
		return err
	case base == "":
		p.redirect(anthropic, anthropicVariable, anthropicVariable, p.get(anthropicVariable))
	case len(p.option("--settings", "--setting-sources")) > 0:
		p.note("%s sets %s and the command chooses its own settings, so Claude Code will bypass thermos", userFile, anthropicVariable)
	default:
		if through, ok := p.through(anthropic, anthropicVariable+" in "+userFile, base); ok {
			p.set(anthropicVariable, through)
			override := jsonText(map[string]any{"env": map[string]string{anthropicVariable: through}})
			p.Argv = slices.Insert(p.Argv, 1, "--settings", override)
		}
	}
	return nil
}

func claudeBase(file string) (string, error) {
	var settings struct {
		Env struct {
			Base string `json:"ANTHROPIC_BASE_URL"`
		}
	}
	err := readSettings(file, decodeJSON, &settings)
	return settings.Env.Base, err
}
