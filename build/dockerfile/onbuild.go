package dockerfile

import (
	"fmt"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

func triggersOf(s *stage) (triggers []string) {
	for _, command := range s.Commands {
		if trigger, ok := command.(*instructions.OnbuildCommand); ok {
			triggers = append(triggers, trigger.Expression)
		}
	}
	return triggers
}

// parseTriggers returns ONBUILD commands, placed at the FROM that sets them off.
func parseTriggers(triggers []string, from []parser.Range) (commands []instructions.Command, err error) {
	for _, trigger := range triggers {
		parsed, err := parser.Parse(strings.NewReader(trigger))
		if err != nil {
			return nil, fmt.Errorf("ONBUILD %s: %w", trigger, err)
		}
		if len(parsed.AST.Children) != 1 {
			return nil, fmt.Errorf("ONBUILD %s is not one instruction", trigger)
		}
		node := parsed.AST.Children[0]
		node.StartLine, node.EndLine = firstLine(from), firstLine(from)
		command, err := instructions.ParseCommand(node)
		if err != nil {
			return nil, fmt.Errorf("ONBUILD %s: %w", trigger, err)
		}
		commands = append(commands, command)
	}
	return commands, nil
}
