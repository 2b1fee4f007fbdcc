# It shows alerts on its page, and notifies nobody. Add a receiver of your own to change that.
route:
  receiver: nobody
  group_by: [alertname, job_name]
receivers:
  - name: nobody
