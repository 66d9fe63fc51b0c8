"""The Telegram front: intake, commands, rendering and delivery."""
