from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("demo", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="demo",
            name="app",
            field=models.CharField(blank=True, default="", max_length=100),
        ),
    ]
