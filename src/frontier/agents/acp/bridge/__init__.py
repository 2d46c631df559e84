"""The program that runs as an ACP agent's job. frontier itself never imports it, nor the SDK that it uses."""
