"""Any agent that speaks the Agent Client Protocol (ACP).

A job is a command line, its stdin and its output, and ACP is a dialogue. So the job is a program of frontier's own, the
bridge, which holds that dialogue with the agent and prints what happens.

    frontier (agent.py, stream.py)  --prompt-->  the bridge (bridge/)  <--ACP-->  the user's agent
                                    <--events--
"""
