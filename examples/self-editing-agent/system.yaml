run: python agent.py
